# To merge into the configuration of a Prometheus that runs in the cluster.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: stream-perceptron
    # Pods, not endpoints of a service: workers have none.
    kubernetes_sd_configs:
      - role: pod
        selectors: [{role: pod, label: app.kubernetes.io/name=stream-perceptron}]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance]
        target_label: job
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance
