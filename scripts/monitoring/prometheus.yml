# prometheus --config.file=prometheus.yml
# For native histograms before Prometheus 3.8, add --enable-feature=native-histograms.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: weft
    # For native histograms since Prometheus 3.8. Older versions refuse the key.
    # scrape_native_histograms: true
    static_configs:
      - targets: ["127.0.0.1:9901"] # the admin port of each weft
