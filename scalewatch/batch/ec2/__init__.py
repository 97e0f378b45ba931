"""EC2 instances that Ray launched, as jobs."""
