"""The part of `verify` that runs in the user's Airflow. It imports nothing of ours, and runs on Python 3.8."""
