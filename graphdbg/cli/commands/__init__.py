"""One module for each command, with `run(args) -> int`. It is imported only when it runs."""
