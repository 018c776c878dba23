locals {
  ebs_csi_driver_chart = {
    for driver in var.ebs_csi_driver[*] : "aws-ebs-csi-driver" => {
      repo    = driver.chart_repository
      chart   = "aws-ebs-csi-driver"
      version = driver.chart_version
      valuesContent = yamlencode({
        controller = {
          region          = local.region
          k8sTagClusterId = var.name
          extraVolumeTags = local.controller_tags
          serviceAccount  = { name = local.ebs_csi_driver_role["ebs-csi-driver"].name }
          env             = local.pod_settings["ebs-csi-driver"].env
          volumes         = local.pod_settings["ebs-csi-driver"].volumes
          volumeMounts    = local.pod_settings["ebs-csi-driver"].volumeMounts
        }
        # Pods cannot reach the metadata service.
        node = { metadataSources = "kubernetes", enableWindows = false }
        storageClasses = [{
          name                 = "gp3"
          annotations          = { "storageclass.kubernetes.io/is-default-class" = tostring(driver.default_storage_class) }
          allowVolumeExpansion = true
          parameters = merge(
            { type = "gp3", encrypted = "true" },
            { for key in var.volume_kms_key_arn[*] : "kmsKeyId" => key },
          )
        }]
      })
    } if local.signs_for_aws
  }

  ebs_csi_driver_role = {
    for driver in var.ebs_csi_driver[*] : "ebs-csi-driver" => {
      namespace = "kube-system"
      name      = "ebs-csi-controller-sa"
      policy    = jsonencode({ Version = "2012-10-17", Statement = [for it in local.ebs_permissions : merge(it, { Effect = "Allow" })] })
    }
  }

  # The driver tags what it creates with the cluster's tag, which the nodes' root volumes lack.
  ebs_permissions = concat(
    [
      {
        Action = [
          "ec2:DescribeAvailabilityZones",
          "ec2:DescribeInstances",
          "ec2:DescribeInstanceTypes",
          "ec2:DescribeSnapshots",
          "ec2:DescribeVolumes",
          "ec2:DescribeVolumesModifications",
          "ec2:DescribeVolumeStatus",
        ]
        Resource = "*"
      },
      {
        # A new volume has no id yet, so this leaves out the source of a copy.
        Action    = ["ec2:CopyVolumes"]
        Resource  = "arn:${local.partition}:ec2:*:*:volume/$${*}"
        Condition = local.if_tagged_as_ours
      },
      {
        Action    = ["ec2:CreateVolume"]
        Resource  = "arn:${local.partition}:ec2:*:*:volume/*"
        Condition = local.if_tagged_as_ours
      },
      {
        Action    = ["ec2:CreateSnapshot"]
        Resource  = "arn:${local.partition}:ec2:*:*:snapshot/*"
        Condition = local.if_tagged_as_ours
      },
      {
        Action    = ["ec2:CreateTags"]
        Resource  = "*"
        Condition = { StringEquals = { "ec2:CreateAction" = ["CopyVolumes", "CreateSnapshot", "CreateVolume"] } }
      },
      {
        Action = [
          "ec2:AttachVolume",
          "ec2:CopyVolumes",
          "ec2:CreateSnapshot",
          "ec2:CreateVolume",
          "ec2:DeleteSnapshot",
          "ec2:DeleteVolume",
          "ec2:DetachVolume",
          "ec2:EnableFastSnapshotRestores",
          "ec2:ModifyVolume",
        ]
        Resource  = "*"
        Condition = local.if_ours
      },
    ],
    [for key in var.volume_kms_key_arn[*] : {
      Action    = ["kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncrypt*"]
      Resource  = key
      Condition = { StringLike = { "kms:ViaService" = "ec2.${local.region}.*" } }
    }],
  )
}
