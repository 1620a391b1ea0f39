# `weft help configuration` lists every key. After a change: systemctl reload weft

access_log: ${WEFT_ACCESS_LOG:-/var/log/weft/access.log}

listeners:
  - address: ${WEFT_LISTEN:-127.0.0.1:8080} # ":80" is port 80 on every interface
  # - address: ":443"
  #   tls:
  #     certificates:
  #       - {cert: site.pem, key: site.key} # the user weft must be able to read these

# upstreams:
#   app:
#     servers: ["127.0.0.1:3000"]

routes:
  # - {name: app, proxy: app}
  - name: welcome
    respond: {body: "weft is running. Its configuration is /etc/weft/weft.yaml.\n"}
