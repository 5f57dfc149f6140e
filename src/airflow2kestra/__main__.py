from airflow2kestra.cli import main

raise SystemExit(main())
