schema_version: 1
filters:
  ping:
    description: Drops the replies; keeps losses and the statistics.
    family: net
    match: '^PING \S+ '
    strip_ansi: true
    strip_lines_matching:
      - '^\d+ bytes from .* time=[\d.]+ ms$'
tests:
  ping:
    - name: keeps a loss and the statistics
      input: |
        PING localhost (127.0.0.1): 56 data bytes
        64 bytes from 127.0.0.1: icmp_seq=0 ttl=64 time=0.04 ms
        Request timeout for icmp_seq 1
        2 packets transmitted, 1 packets received, 50.0% packet loss
      expected: |
        PING localhost (127.0.0.1): 56 data bytes
        Request timeout for icmp_seq 1
        2 packets transmitted, 1 packets received, 50.0% packet loss
