---
profile: production
strict: true
offline: true
exclude_paths:
  - dist/
  - target/
  - tests/cluster/
mock_modules:
  - admission_ready
