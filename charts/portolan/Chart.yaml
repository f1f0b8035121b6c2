apiVersion: v2
name: portolan
description: The DNS server for Kubernetes
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
keywords: [dns, coredns, kube-dns]
