from scalewatch.cli import main

raise SystemExit(main())
