defaults:
  - job
  - data: challenge_test
  - _self_

out: runs/${data.name}  # where the estimates are, and where the zips go
check_only: false
