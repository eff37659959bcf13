"""`PageBandit`, its models, pools and estimates."""
