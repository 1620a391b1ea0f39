# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: WeftDown fires
    interval: 1m
    input_series:
      - series: 'up{job="weft"}'
        values: 0x30
    alert_rule_test:
      - alertname: WeftDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "critical"}
            exp_annotations:
              summary: Prometheus cannot scrape weft.

  - name: WeftDown is quiet when a scrape succeeds
    interval: 1m
    input_series:
      - series: 'up{job="weft"}'
        values: 1x30
    alert_rule_test:
      - {alertname: WeftDown, eval_time: 20m, exp_alerts: []}

  - name: WeftRequestsFailing fires
    interval: 1m
    input_series:
      - series: 'weft_request_errors_total{job="weft", route="api", error="deadline"}'
        values: 0+10x30
      - series: 'weft_requests_total{job="weft", route="api", code="504"}'
        values: 0+10x30
      - series: 'weft_requests_total{job="weft", route="api", code="200"}'
        values: 0+90x30
    alert_rule_test:
      - alertname: WeftRequestsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "critical", route: "api"}
            exp_annotations:
              summary: Over 5% of requests on route api fail.

  - name: WeftRequestsFailing is quiet when clients' own deadlines pass
    interval: 1m
    input_series:
      - series: 'weft_request_errors_total{job="weft", route="api", error="client_deadline"}'
        values: 0+90x30
      - series: 'weft_request_errors_total{job="weft", route="api", error="deadline"}'
        values: 0+1x30
      - series: 'weft_requests_total{job="weft", route="api", code="504"}'
        values: 0+91x30
    alert_rule_test:
      - {alertname: WeftRequestsFailing, eval_time: 20m, exp_alerts: []}

  - name: WeftUpstreamDown fires
    interval: 1m
    input_series:
      - series: 'weft_upstream_server_up{job="weft", upstream="app", server="x"}'
        values: 0x30
      - series: 'weft_upstream_server_up{job="weft", upstream="app", server="y"}'
        values: 0x30
    alert_rule_test:
      - alertname: WeftUpstreamDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "critical", upstream: "app"}
            exp_annotations:
              summary: No server of upstream app is healthy.

  - name: WeftUpstreamDown is quiet when one server is left
    interval: 1m
    input_series:
      - series: 'weft_upstream_server_up{job="weft", upstream="app", server="x"}'
        values: 0x30
      - series: 'weft_upstream_server_up{job="weft", upstream="app", server="y"}'
        values: 1x30
    alert_rule_test:
      - {alertname: WeftUpstreamDown, eval_time: 20m, exp_alerts: []}

  - name: WeftUpstreamServerDown fires
    interval: 1m
    input_series:
      - series: 'weft_upstream_server_up{job="weft", upstream="app", server="x"}'
        values: 0x17 1 0x11
    alert_rule_test:
      - alertname: WeftUpstreamServerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "warning", upstream: "app", server: "x"}
            exp_annotations:
              summary: Server x of app is mostly down.

  - name: WeftUpstreamServerDown is quiet when a server is down briefly
    interval: 1m
    input_series:
      - series: 'weft_upstream_server_up{job="weft", upstream="app", server="x"}'
        values: 1x18 0 1x10
    alert_rule_test:
      - {alertname: WeftUpstreamServerDown, eval_time: 20m, exp_alerts: []}

  - name: WeftShedding fires
    interval: 1m
    input_series:
      - series: 'weft_upstream_shed_total{job="weft", upstream="app"}'
        values: 0+60x30
    alert_rule_test:
      - alertname: WeftShedding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "warning", upstream: "app"}
            exp_annotations:
              summary: Requests for upstream app are being shed.

  - name: WeftShedding is quiet when sheds are rare
    interval: 1m
    input_series:
      - series: 'weft_upstream_shed_total{job="weft", upstream="app"}'
        values: 0+1x30
    alert_rule_test:
      - {alertname: WeftShedding, eval_time: 20m, exp_alerts: []}

  - name: WeftQueueTooSlow fires
    interval: 1m
    input_series:
      - series: 'weft_upstream_admissions_total{job="weft", upstream="app", result="client_deadline"}'
        values: 0+60x30
    alert_rule_test:
      - alertname: WeftQueueTooSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "warning", upstream: "app", result: "client_deadline"}
            exp_annotations:
              summary: Clients' deadlines run out in the queue for upstream app.

  - name: WeftQueueTooSlow is quiet while requests are admitted
    interval: 1m
    input_series:
      - series: 'weft_upstream_admissions_total{job="weft", upstream="app", result="admitted"}'
        values: 0+60x30
    alert_rule_test:
      - {alertname: WeftQueueTooSlow, eval_time: 20m, exp_alerts: []}

  - name: WeftReloadFailed fires
    interval: 1m
    input_series:
      - series: 'weft_config_last_reload_successful{job="weft"}'
        values: 0x30
    alert_rule_test:
      - alertname: WeftReloadFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "warning"}
            exp_annotations:
              summary: A reload failed, so an older configuration is serving.

  - name: WeftReloadFailed is quiet when a later reload succeeds
    interval: 1m
    input_series:
      - series: 'weft_config_last_reload_successful{job="weft"}'
        values: 0x15 1x14
    alert_rule_test:
      - {alertname: WeftReloadFailed, eval_time: 20m, exp_alerts: []}

  - name: WeftCertificateExpiring fires
    interval: 1m
    input_series:
      - series: 'weft_tls_certificate_expiry_timestamp_seconds{job="weft", file="a.pem"}'
        values: 1000000x30
    alert_rule_test:
      - alertname: WeftCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "warning", file: "a.pem"}
            exp_annotations:
              summary: The certificate in a.pem expires within 14 days.

  - name: WeftCertificateExpiring is quiet when 15 days are left
    interval: 1m
    input_series:
      - series: 'weft_tls_certificate_expiry_timestamp_seconds{job="weft", file="a.pem"}'
        values: 1300000x30
    alert_rule_test:
      - {alertname: WeftCertificateExpiring, eval_time: 20m, exp_alerts: []}

  - name: WeftCertificateNearlyExpired fires
    interval: 1m
    input_series:
      - series: 'weft_tls_certificate_expiry_timestamp_seconds{job="weft", file="a.pem"}'
        values: 0x30
    alert_rule_test:
      - alertname: WeftCertificateNearlyExpired
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "critical", file: "a.pem"}
            exp_annotations:
              summary: The certificate in a.pem has under 2 days left.

  - name: WeftCertificateNearlyExpired is quiet when over 2 days are left
    interval: 1m
    input_series:
      - series: 'weft_tls_certificate_expiry_timestamp_seconds{job="weft", file="a.pem"}'
        values: 200000x30
    alert_rule_test:
      - {alertname: WeftCertificateNearlyExpired, eval_time: 20m, exp_alerts: []}

  - name: WeftCertificateRenewalFailing fires
    interval: 1m
    input_series:
      - series: 'weft_acme_consecutive_failures{job="weft", name="a.test"}'
        values: 3x90
    alert_rule_test:
      - alertname: WeftCertificateRenewalFailing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "warning", name: "a.test"}
            exp_annotations:
              summary: weft cannot get a certificate for a.test; the log says why.

  - name: WeftCertificateRenewalFailing is quiet after a short outage
    interval: 1m
    input_series:
      - series: 'weft_acme_consecutive_failures{job="weft", name="a.test"}'
        values: 3x30 0x60
    alert_rule_test:
      - {alertname: WeftCertificateRenewalFailing, eval_time: 80m, exp_alerts: []}

  - name: WeftAutomaticCertificateExpiring fires
    interval: 1m
    input_series:
      - series: 'weft_acme_renewal_timestamp_seconds{job="weft", name="a.test"}'
        values: 100x30
      - series: 'weft_acme_certificate_expiry_timestamp_seconds{job="weft", name="a.test"}'
        values: 700x30
    alert_rule_test:
      - alertname: WeftAutomaticCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "critical", name: "a.test"}
            exp_annotations:
              summary: The certificate for a.test is missing, or long overdue for renewal.

  - name: WeftAutomaticCertificateExpiring is quiet when a renewal has just come due
    interval: 1m
    input_series:
      - series: 'weft_acme_renewal_timestamp_seconds{job="weft", name="a.test"}'
        values: 100x30
      - series: 'weft_acme_certificate_expiry_timestamp_seconds{job="weft", name="a.test"}'
        values: 9000x30
    alert_rule_test:
      - {alertname: WeftAutomaticCertificateExpiring, eval_time: 20m, exp_alerts: []}

  - name: WeftLogLinesDropped fires
    interval: 1m
    input_series:
      - series: 'weft_access_log_dropped_total{job="weft", reason="slow"}'
        values: 0x15 7x14
    alert_rule_test:
      - alertname: WeftLogLinesDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "warning", reason: "slow"}
            exp_annotations:
              summary: Access log lines were dropped (slow).

  - name: WeftLogLinesDropped is quiet when the drops are old
    interval: 1m
    input_series:
      - series: 'weft_access_log_dropped_total{job="weft", reason="slow"}'
        values: 7x30
    alert_rule_test:
      - {alertname: WeftLogLinesDropped, eval_time: 20m, exp_alerts: []}

  - name: WeftWorkerStuck fires
    interval: 1m
    input_series:
      - series: 'weft_sched_stalls_total{job="weft", worker="0"}'
        values: 0x15 1x14
    alert_rule_test:
      - alertname: WeftWorkerStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "warning", worker: "0"}
            exp_annotations:
              summary: Worker 0 was stuck; the log says where.

  - name: WeftWorkerStuck is quiet when the stall is old
    interval: 1m
    input_series:
      - series: 'weft_sched_stalls_total{job="weft", worker="0"}'
        values: 1x30
    alert_rule_test:
      - {alertname: WeftWorkerStuck, eval_time: 20m, exp_alerts: []}

  - name: WeftDescriptorsRunningOut fires
    interval: 1m
    input_series:
      - series: 'process_open_fds{job="weft"}'
        values: 900x30
      - series: 'process_max_fds{job="weft"}'
        values: 1024x30
    alert_rule_test:
      - alertname: WeftDescriptorsRunningOut
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "weft", severity: "warning"}
            exp_annotations:
              summary: Over 80% of the file descriptors are in use.

  - name: WeftDescriptorsRunningOut is quiet when a third are free
    interval: 1m
    input_series:
      - series: 'process_open_fds{job="weft"}'
        values: 700x30
      - series: 'process_max_fds{job="weft"}'
        values: 1024x30
    alert_rule_test:
      - {alertname: WeftDescriptorsRunningOut, eval_time: 20m, exp_alerts: []}
