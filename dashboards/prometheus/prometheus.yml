# Keep one of the two jobs: with both, every sum counts twice.
global:
  scrape_interval: 1m
rule_files: [alerts.yml]
scrape_configs:
  # gauntlet serve
  - job_name: gauntlet
    static_configs:
      - targets: ["localhost:8080"]
  # gauntlet metrics --push http://localhost:9091
  - job_name: pushgateway
    honor_labels: true
    static_configs:
      - targets: ["localhost:9091"]
