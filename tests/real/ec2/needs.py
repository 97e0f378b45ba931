from tests.lab import install as lab

MINUTES = 1


def install():
    lab.pip("moto", "moto[ec2]==5.2.7", "flask==3.1.3", "flask-cors==6.0.5")
