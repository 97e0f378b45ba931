"""R crew, and so targets, crew.cluster and mirai, watched without ever connecting to them."""
