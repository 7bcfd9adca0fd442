failed_logins: 5
