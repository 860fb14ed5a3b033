"""`python -m etude_cli` is `etude`."""

from etude_cli.main import etude

if __name__ == "__main__":
    etude(prog_name="etude")
