apiVersion: v2
name: unjam
description: An anti-jamming DS-CDMA receiver for land mobile satellite links, as a gRPC service
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [cdma, grpc, satellite, signal-processing]
