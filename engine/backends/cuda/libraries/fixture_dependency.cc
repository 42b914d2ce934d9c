extern "C" int FixtureDependency() { return 41; }
