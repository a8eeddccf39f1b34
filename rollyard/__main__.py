from rollyard.cli.main import main

raise SystemExit(main())
