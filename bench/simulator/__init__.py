"""A provider that caches and bills like the real ones, and agents to talk to it.

It shares no cache model, wire format or price with the proxy, so that it can catch the proxy's mistakes.
"""
