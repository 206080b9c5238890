apiVersion: v2
name: unstick
description: Tells why a Cluster API cluster is stuck, and fixes it once a person approves
type: application
version: 0.2.0
appVersion: "0.2.0"
