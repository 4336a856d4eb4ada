import sys


def main() -> None:
    # Every session starts `otagh mcp`, so that command skips the argument parser in order to start faster.
    if sys.argv[1:] == ["mcp"]:
        from runner.bridge import main as bridge

        bridge()
    else:
        from otagh.cli import run

        run()


if __name__ == "__main__":
    main()
