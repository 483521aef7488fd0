from pyg_planetoid.cli.main import main

main(prog_name="pyg-planetoid")
