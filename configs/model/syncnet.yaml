architecture: syncnet
pretrained: ByteDance/LatentSync-1.5  # a hub id, its auxiliary/syncnet_v2.model, or a weights folder
