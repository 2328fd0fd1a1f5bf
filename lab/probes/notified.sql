LISTEN news;
NOTIFY news;
