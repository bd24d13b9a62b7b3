from lipsplit.cli.main import script

script("prepare")
