"""All that the demo's terminals say, in English and in Persian."""

from typing import NamedTuple


class Words(NamedTuple):
    english: str
    persian: str


AUTHORISED_REPLY = Words(
    "This is a scripted reply: no model was asked. The turn is authorised, so a real terminal in `{folder}` "
    "could use all of its project's tools.",
    "این پاسخ از پیش نوشته شده و هیچ مدلی در کار نیست. در این نوبت، یک ترمینال واقعی می‌توانست همهٔ ابزارهای "
    "پروژهٔ `{folder}` را به کار بگیرد.",
)
CONSULTATIVE_REPLY = Words(
    "This is a scripted reply: no model was asked. The turn is consultative, so a real terminal in "
    "`{folder}` could only read its own folder.",
    "این پاسخ از پیش نوشته شده و هیچ مدلی در کار نیست. این نوبت مشورتی است، پس یک ترمینال واقعی فقط "
    "می‌توانست پوشهٔ `{folder}` را بخواند.",
)
HAND_OVER = Words(
    "@{member}, over to you: please answer message #{number}.",
    "@{member} لطفاً به پیام شمارهٔ {number} جواب بده.",
)
HOW_TO_BEGIN = Words(
    "The demo knows one piece of work. To watch it, send: **Add coupons to the checkout**",
    "این نمایش فقط یک کار را بلد است. برای دیدنش بنویسید: **کد تخفیف را به صفحهٔ پرداخت اضافه کن**",
)

WEB_BEGINS = Words(
    "This is a scripted demo, but the edits and the tests are real. I will start with the checkout page.",
    "این نمایش از پیش نوشته شده، اما ویرایش‌ها و تست‌ها واقعی‌اند. از صفحهٔ پرداخت شروع می‌کنم.",
)
WEB_WILL_ASK = Words(
    "The form now sends a `coupon` field. Prices are worked out in api, so I will ask it for the rest.",
    "فرم حالا فیلد `coupon` را هم می‌فرستد. قیمت در api حساب می‌شود، پس بقیهٔ کار را از او می‌خواهم.",
)
WEB_ASKS = Words(
    "The checkout now sends a `coupon` field. Please make `WELCOME10` take $10 off the total, with tests.",
    "صفحهٔ پرداخت حالا کد تخفیف را در فیلد `coupon` می‌فرستد. لطفاً کاری کن که `WELCOME10` ده دلار از مبلغ "
    "کم کند، و برایش تست بنویس.",
)
WEB_SUMS_UP = Words(
    "Coupons work: the checkout has the field, api takes the discount off, and its tests pass.\n\n"
    "That was a script, but the changes are real. Now try these:\n\n"
    "1. Under api's reply, press **Files changed**. Press a line's number, write a comment, and send it.\n"
    "2. On the same page, press **Undo**. You can then ask for coupons again, and give the other answer.\n\n"
    "In a shell, `otagh turns main` lists the turns for `otagh diff TURN` and `otagh undo TURN`.",
    "کد تخفیف آماده است: فیلدش به صفحهٔ پرداخت اضافه شد، api تخفیف را کم می‌کند و تست‌ها هم پاس می‌شوند.\n\n"
    "حرف‌های ما از پیش نوشته شده بود، اما تغییرها واقعی‌اند. حالا این‌ها را امتحان کنید:\n\n"
    "1. زیر پاسخ api، **فایل‌های تغییرکرده** را بزنید. روی شمارهٔ یک خط بزنید، نظری بنویسید و بفرستید.\n"
    "2. در همان صفحه **برگرداندن** را بزنید. بعد می‌توانید دوباره کد تخفیف بخواهید و جواب دیگری بدهید.\n\n"
    "در خط فرمان، `otagh turns main` نوبت‌ها را برای `otagh diff TURN` و `otagh undo TURN` فهرست می‌کند.",
)
WEB_HAS_NO_RESULT = Words(
    "The checkout has its coupon field, but I have no new work from api to report. Its own turn says why.",
    "فیلد کد تخفیف در صفحهٔ پرداخت هست، اما از api کار تازه‌ای نرسیده است. دلیلش را در نوبت او ببینید.",
)
WEB_IS_ALONE = Words(
    "The checkout has its coupon field. The rest of this scripted demo needs api, so ask in the room `main`.",
    "فیلد کد تخفیف اضافه شد. ادامهٔ این نمایش به api نیاز دارد، پس آن را در اتاق `main` بخواهید.",
)

API_BEGINS = Words(
    "I will add the coupon to `total`, with a test for an ordinary order and one for a small order.",
    "کد تخفیف را به `total` اضافه می‌کنم، با یک تست برای سفارش معمولی و یکی برای سفارش کوچک.",
)
API_FOUND_MISTAKE = Words(
    "One test fails: an $8 order with a $10 coupon comes to -$2. I need a decision.",
    "یک تست رد شد: سفارش ۸ دلاری با تخفیف ۱۰ دلاری، منفیِ ۲ دلار می‌شود. تصمیمِ این حالت با شماست.",
)
QUESTION = Words(
    "What should happen when a coupon is worth more than the order?",
    "اگر مبلغ تخفیف از مبلغ سفارش بیشتر باشد، چه کنیم؟",
)
FREE_ORDER = Words("Make the order free", "سفارش رایگان شود")
FREE_ORDER_MEANS = Words("The total stops at zero.", "مبلغ سفارش از صفر کمتر نمی‌شود.")
MINIMUM_ORDER = Words("Do not apply the coupon", "تخفیف اعمال نشود")
MINIMUM_ORDER_MEANS = Words("A small order pays its full price.", "سفارش کوچک با قیمت کامل حساب می‌شود.")
API_CHOSE_ITSELF = Words(
    "A script can follow only the two options, and I got neither, so I took the first.",
    "این نمایش فقط همان دو گزینه را می‌فهمد و هیچ‌کدام انتخاب نشد، پس اولی را برداشتم.",
)
API_IS_DONE = Words(
    "`WELCOME10` now takes $10 off the total, and the tests pass.",
    "حالا `WELCOME10` ده دلار از مبلغ کم می‌کند و همهٔ تست‌ها پاس می‌شوند.",
)
API_TESTS_STILL_FAIL = Words(
    "I added the coupon, but the tests still fail, which the script did not expect. The last call shows why.",
    "کد تخفیف را اضافه کردم، اما تست‌ها برخلاف انتظار هنوز رد می‌شوند. دلیلش در خروجی آخرین ابزار آمده است.",
)
API_HAS_COUPONS = Words(
    "Coupons are already in `cart.py`. To play the demo again, press **Files changed** under the reply in "
    "which I added them, press **Undo**, and ask once more.",
    "کد تخفیف از قبل در `cart.py` هست. برای تکرار نمایش، زیر پاسخی که آن را اضافه کردم "
    "**فایل‌های تغییرکرده** و بعد **برگرداندن** را بزنید، و دوباره بخواهید.",
)

REVIEW_IS_NOTED = Words(
    "I got your review of {places}, with the lines quoted. A real agent would now change the code. A script "
    "cannot, so I saved the review in `TODO.md`.\n\n"
    "Next, open **Files changed** under my earlier reply, and press **Undo** to take that work back.",
    "نظرتان دربارهٔ {places} همراه با خودِ خط‌ها به دستم رسید. یک عامل واقعی حالا کد را اصلاح می‌کرد. این "
    "نمایش چنین کاری بلد نیست، پس نظر را در `TODO.md` یادداشت کردم.\n\n"
    "حالا زیر پاسخ قبلی‌ام **فایل‌های تغییرکرده** را باز کنید و **برگرداندن** را بزنید تا آن تغییرها برگردند.",
)
