#pragma once

#include "networks/builder.hpp"

// The ImageNet classifiers: torchvision's definitions, the MobileNet paper's, and BVLC's.
namespace infermeter::networks {

Blueprint resnet(int depth);  // 18, 34 or 50.
Blueprint vgg(int depth);     // 16 or 19.
Blueprint densenet121();
Blueprint mobilenet_v1();
Blueprint mobilenet_v2();
Blueprint squeezenet(int minor_version);  // 0 or 1.
Blueprint alexnet();

// In inception.cpp.
Blueprint inception_v3();
Blueprint googlenet();

}  // namespace infermeter::networks
