"""A package, so that the browser can be shared by these tests and then closed.

While Playwright is open it holds the thread's event loop, which async tests and Django's ORM cannot share.
"""
