"""`halosphere demo`, and the private Salt that it shares with the tests."""
