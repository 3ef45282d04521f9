from nervelane.service.cli.app import main

main()
