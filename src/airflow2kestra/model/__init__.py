"""What a DAG is, apart from Python syntax and from YAML. Reading and writing meet only here."""
