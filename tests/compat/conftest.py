def pytest_configure(config):
    config.addinivalue_line("markers", "compat: needs the releases in git's history")
