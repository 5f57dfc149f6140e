"""SSH and SFTP, on paramiko."""
