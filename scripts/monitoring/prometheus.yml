# prometheus --config.file=prometheus.yml --enable-feature=native-histograms
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: weft
    static_configs:
      - targets: ["127.0.0.1:9901"] # the admin port of each weft
