AllCops:
  TargetRubyVersion: 3.1
  NewCops: disable
  SuggestExtensions: false

Layout/LineLength:
  Max: 100

# The default limits (10 lines, ABC size 17) would split the examples into trivial methods.
Metrics/MethodLength:
  Max: 25
Metrics/AbcSize:
  Max: 30
