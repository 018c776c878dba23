terraform import rke2_cloud_credential.aws cattle-global-data:cc-x7k2p
