"""What Kestra's types are: from its flow schema, or offline from the shipped index."""
