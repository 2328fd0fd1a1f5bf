NOTIFY channel;
