apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterdnspolicies.portolan.internal
spec:
  group: portolan.internal
  scope: Cluster
  names:
    kind: ClusterDNSPolicy
    plural: clusterdnspolicies
    shortNames: [cdnsp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Priority, type: integer, jsonPath: .spec.priority}
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Says which outside names some pods may resolve. It governs names, not connections.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [priority, subject, rules]
              properties:
                priority:
                  description: The lowest decides first. Policies of one priority go by name.
                  type: integer
                  minimum: 0
                  maximum: 1000
                mode:
                  description: Audit changes no answer, and reports what Enforce would deny.
                  type: string
                  enum: [Enforce, Audit]
                  default: Enforce
                subject:
                  description: Either namespaces or pods. Pods on the host's network are never selected.
                  type: object
                  minProperties: 1
                  maxProperties: 1
                  properties:
                    namespaces: &selector
                      description: A label selector. An empty one selects everything.
                      type: object
                      x-kubernetes-map-type: atomic
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                            maxLength: 63
                            pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                        matchExpressions:
                          type: array
                          maxItems: 64
                          items:
                            type: object
                            required: [key, operator]
                            x-kubernetes-validations:
                              - rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                                message: In and NotIn need values, and the other operators take none
                            properties:
                              key: {type: string, minLength: 1, maxLength: 317}
                              operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                              values: {type: array, items: {type: string, maxLength: 63}}
                    pods:
                      type: object
                      required: [namespaceSelector, podSelector]
                      properties:
                        namespaceSelector: *selector
                        podSelector: *selector
                rules:
                  description: The first rule that matches decides. A name that none matches is allowed.
                  type: array
                  minItems: 1
                  maxItems: 100
                  items:
                    type: object
                    required: [action]
                    x-kubernetes-validations:
                      - rule: has(self.domainNames) || has(self.lists)
                        message: a rule needs domainNames or lists
                    properties:
                      action: {type: string, enum: [Allow, Deny]}
                      domainNames:
                        description: Each is example.org, *.example.org or *. The star stands for one or more whole labels.
                        type: array
                        minItems: 1
                        maxItems: 500
                        items:
                          type: string
                          maxLength: 253
                          pattern: '^(\*|(\*\.)?([-A-Za-z0-9_]{1,63}\.)*[-A-Za-z0-9_]{1,63}\.?)$'
                      lists:
                        description: The names of lists in the Corefile's dns_policy directive.
                        type: array
                        minItems: 1
                        maxItems: 16
                        items: {type: string, pattern: '^[-A-Za-z0-9_]{1,63}$'}
