UNLISTEN news;
NOTIFY news;
