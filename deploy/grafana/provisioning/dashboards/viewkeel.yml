apiVersion: 1
providers:
  - name: viewkeel
    type: file
    options: { path: /etc/grafana/dashboards }
