"""The part of `verify` that runs in the user's Airflow. It imports nothing of airflow2kestra, and runs on Python 3.8."""
