"""The files of the demo's two sample projects, before and after the work."""

CART = '''\
"""What a customer pays. Every amount is in cents."""


def total(prices):
    return sum(prices)
'''

_CART_WITH_COUPONS = '''\
"""What a customer pays. Every amount is in cents."""

COUPONS = {"WELCOME10": 1000}


def total(prices, coupon=None):
    subtotal = sum(prices)
    discount = COUPONS.get(coupon, 0)
'''
CART_WITH_MISTAKE = _CART_WITH_COUPONS + "    return subtotal - discount\n"
CART_WITH_FREE_ORDERS = _CART_WITH_COUPONS + "    return max(subtotal - discount, 0)\n"
CART_WITH_MINIMUM_ORDER = (
    _CART_WITH_COUPONS
    + "    if discount > subtotal:\n        return subtotal\n    return subtotal - discount\n"
)

TESTS = """\
import unittest

from cart import total


class TotalTest(unittest.TestCase):
    def test_prices_add_up(self):
        self.assertEqual(total([1200, 800]), 2000)
"""

TESTS_WITH_COUPONS = f"""\
{TESTS}
    def test_a_coupon_lowers_the_total(self):
        self.assertEqual(total([1200, 800], "WELCOME10"), 1000)

    def test_the_total_is_never_negative(self):
        self.assertGreaterEqual(total([800], "WELCOME10"), 0)
"""

CHECKOUT = """\
<!doctype html>
<title>Checkout</title>
<h1>Checkout</h1>
<form method="post" action="/api/orders">
  <label>Address <input name="address" required></label>
  <button>Pay</button>
</form>
"""

CHECKOUT_WITH_COUPON = CHECKOUT.replace(
    "  <button>", '  <label>Coupon <input name="coupon"></label>\n  <button>'
)

PROJECTS = {
    "api": {
        "README.md": "# api\n\nThe service of a sample shop. Test it with `python3 -m unittest`.\n",
        ".gitignore": "__pycache__/\n",
        "cart.py": CART,
        "test_cart.py": TESTS,
    },
    "web": {"README.md": "# web\n\nThe pages of a sample shop.\n", "checkout.html": CHECKOUT},
}
