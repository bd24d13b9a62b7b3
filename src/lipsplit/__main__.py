from lipsplit.cli.main import main

main()
