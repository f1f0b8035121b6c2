# One node with no network plugin. The workflow installs one that enforces NetworkPolicies.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
networking: {disableDefaultCNI: true, podSubnet: 192.168.0.0/16}
