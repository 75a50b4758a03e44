from viewkeel.cli.main import main

main(prog_name="viewkeel")
