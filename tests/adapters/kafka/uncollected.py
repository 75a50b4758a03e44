"""Runs the worker with no cyclic collector, so that whatever a cycle holds stays for good."""

import gc

if __name__ == "__main__":
    from viewkeel.cli.main import main

    gc.disable()
    gc.enable = lambda: None
    gc.collect = lambda generation=2: 0
    main()
