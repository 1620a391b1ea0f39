# A client chooses its own deadline, so no rule counts `client_deadline`, or the 504 that it gives.
groups:
  - name: weft
    rules:
      - alert: WeftDown
        expr: up{job="weft"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape weft.

      - alert: WeftRequestsFailing
        expr: |-
          sum without (error) (rate(weft_request_errors_total{
            error!~"client_.*|request_.*|http_request_error|http_version|not_implemented",
            error!~"destination_not_found|rate_limited|injected_.*"
          }[5m]))
          / sum without (code) (rate(weft_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests on route {{ $labels.route }} fail.

      - alert: WeftUpstreamDown
        expr: max without (server) (weft_upstream_server_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No server of upstream {{ $labels.upstream }} is healthy.

      - alert: WeftUpstreamServerDown
        expr: avg_over_time(weft_upstream_server_up[5m]) < 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Server {{ $labels.server }} of {{ $labels.upstream }} is mostly down.

      - alert: WeftShedding
        expr: rate(weft_upstream_shed_total[5m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests for upstream {{ $labels.upstream }} are being shed.

      - alert: WeftQueueTooSlow
        expr: rate(weft_upstream_admissions_total{result="client_deadline"}[5m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Clients' deadlines run out in the queue for upstream {{ $labels.upstream }}.

      - alert: WeftReloadFailed
        expr: weft_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A reload failed, so an older configuration is serving.

      - alert: WeftCertificateExpiring
        expr: (weft_tls_certificate_expiry_timestamp_seconds - time()) / 86400 < 14
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The certificate in {{ $labels.file }} expires within 14 days.

      - alert: WeftCertificateNearlyExpired
        expr: (weft_tls_certificate_expiry_timestamp_seconds - time()) / 86400 < 2
        labels: {severity: critical}
        annotations:
          summary: The certificate in {{ $labels.file }} has under 2 days left.

      - alert: WeftCertificateRenewalFailing
        expr: weft_acme_consecutive_failures > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: weft cannot get a certificate for {{ $labels.name }}; the log says why.

      # Going by the time of renewal suits lives of any length. With no certificate, both are 0.
      - alert: WeftAutomaticCertificateExpiring
        expr: >-
          time() > (weft_acme_renewal_timestamp_seconds
                    + weft_acme_certificate_expiry_timestamp_seconds) / 2
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The certificate for {{ $labels.name }} is missing, or long overdue for renewal.

      - alert: WeftLogLinesDropped
        expr: increase(weft_access_log_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Access log lines were dropped ({{ $labels.reason }}).

      - alert: WeftWorkerStuck
        expr: increase(weft_sched_stalls_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.worker }} was stuck; the log says where.

      - alert: WeftDescriptorsRunningOut
        expr: process_open_fds{job="weft"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 80% of the file descriptors are in use.
