from contextguru.cli.main import main

main()
