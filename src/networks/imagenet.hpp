#pragma once

#include "networks/builder.hpp"

// The ImageNet classifiers follow torchvision, the MobileNet paper and BVLC.
namespace infermeter::networks {

Blueprint resnet(int depth);  // The depth is 18, 34 or 50.
Blueprint vgg(int depth);     // The depth is 16 or 19.
Blueprint densenet121();
Blueprint mobilenet_v1();
Blueprint mobilenet_v2();
Blueprint squeezenet(int minor_version);  // The version is 0 or 1.
Blueprint alexnet();

Blueprint inception_v3();
Blueprint googlenet();

}  // namespace infermeter::networks
