from devstats.cli.app import main

main()
