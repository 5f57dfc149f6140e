"""Amazon Web Services, on boto3."""
