from airflow2kestra.cli import command

command()
