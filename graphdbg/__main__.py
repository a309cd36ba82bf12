from graphdbg.cli.main import run

run()
