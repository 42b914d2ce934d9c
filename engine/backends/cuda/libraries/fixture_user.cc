extern "C" int FixtureDependency();
extern "C" int FixtureUser() { return FixtureDependency() + 1; }
